package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Unmarshal reads JSON on which two parsers cannot differ: one value in valid UTF-8,
// with no name twice in an object and no field that v lacks. It is for requests.
// An answer may have gained fields.
func Unmarshal(data []byte, v any) error {
	strict := jsontext.NewDecoder(bytes.NewReader(data))
	if _, err := strict.ReadValue(); err != nil {
		return err
	}
	if _, err := strict.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the JSON value")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(v)
}
