package document

import "errors"

// Text is the format of a file that is taken whole, such as a script. Its one value is
// at Whole.
type Text struct{}

// Whole is the key of a Text's content.
const Whole = "text"

// Name implements Format.
func (Text) Name() string { return "text" }

// Parse implements Format.
func (Text) Parse(text []byte) (Table, error) {
	if len(text) == 0 {
		return Table{}, nil
	}
	return Table{Whole: string(text)}, nil
}

// Set implements Format.
func (Text) Set(_ []byte, _ Path, value any) ([]byte, error) {
	text, isText := value.(string)
	if !isText {
		return nil, errors.New("it takes only text")
	}
	return []byte(text), nil
}

// Delete implements Format.
func (Text) Delete([]byte, Path) ([]byte, error) { return nil, nil }
