package orchestrator

import "github.com/sequester/sequester/orchestrator/internal/bot"

// Rendering tells of a bot's rendered files. It speaks in an internal type, and so serves
// only the command.
type Rendering struct {
	Name   string `json:"bot"`
	Folder string `json:"folder"`
	// Differences are how the folder was found.
	Differences []bot.Difference `json:"differences"`
}

// RenderBot writes the files that follow from a declaration. With check it only compares them.
func RenderBot(name string, check bool) (*Rendering, error) {
	d, err := bot.Checked(name, "")
	if err != nil {
		return nil, err
	}
	program, err := bot.Program()
	if err != nil {
		return nil, err
	}
	files, err := d.Render(program)
	if err != nil {
		return nil, err
	}
	apply := d.WriteRendered
	if check {
		apply = d.Compare
	}
	differences, err := apply(files)
	return &Rendering{d.Name, d.Places().Rendered, differences}, err
}
