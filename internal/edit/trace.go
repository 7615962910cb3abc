package edit

// Trace stands for what a change does to one path: it puts a blob there, or takes one away.
// It is the same whatever else the change does, and whichever commit carries it.
func (f File) Trace() string {
	if f.New == "" {
		return f.Path + "\x00-" + f.Old
	}
	return f.Path + "\x00+" + f.New
}
