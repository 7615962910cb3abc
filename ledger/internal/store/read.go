package store

// Value returns a stored value, or nil if there is none.
func (s *Store) Value(key string) ([]byte, error) { return s.get(textKey(valueSpace, key)) }

// Values visits in order the values whose keys begin with prefix and are not
// below from, until visit returns false.
func (s *Store) Values(prefix, from string, visit func(key string, data []byte) bool) error {
	lower, upper := textKey(valueSpace, max(prefix, from)), after(textKey(valueSpace, prefix))
	return scan(s.db, lower, upper, func(key, data []byte) bool {
		return visit(string(key[1:]), append([]byte{}, data...))
	})
}

// Target returns the checkpoint that an unfinished catch-up must reach, or nil.
func (s *Store) Target() ([]byte, error) { return s.get([]byte{targetSpace}) }
