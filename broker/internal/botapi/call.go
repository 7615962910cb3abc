package botapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxBody has room for the largest upload that Telegram takes, and maxText bounds the rest.
	maxText   = 1 << 20
	maxBody   = 50<<20 + maxText
	maxParams = 64
)

// call is a method's parameters, wherever the bot put them. Each has one value.
type call struct {
	params  url.Values
	uploads []upload
	text    int // the size of the values in params
}

type upload struct {
	param, filename string
	content         []byte
}

func readCall(r *http.Request) (*call, error) {
	c := &call{params: url.Values{}}
	if err := c.readForm([]byte(r.URL.RawQuery)); err != nil {
		return nil, err
	}
	kind, attributes, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // With none, the body must be empty.
	isMultipart, limit := kind == "multipart/form-data", int64(maxText)
	if isMultipart {
		limit = maxBody
	}
	if r.ContentLength > limit {
		return nil, fmt.Errorf("the body is over %d bytes", limit)
	}
	body := http.MaxBytesReader(nil, r.Body, limit)
	if isMultipart {
		return c, c.readParts(multipart.NewReader(body, attributes["boundary"]))
	}
	data, err := io.ReadAll(body)
	switch {
	case err != nil || len(data) == 0:
		return c, err
	case kind == "application/json":
		return c, c.readJSON(data)
	case kind == "application/x-www-form-urlencoded":
		return c, c.readForm(data)
	}
	return nil, errors.New("the body must be a form or JSON")
}

// claim refuses a name that is taken, as parsers differ on which of two counts.
func (c *call) claim(name string) error {
	switch {
	case !isWord(name):
		return fmt.Errorf("%.40q cannot be a parameter", name)
	case c.params.Has(name) || slices.ContainsFunc(c.uploads, func(u upload) bool { return u.param == name }):
		return fmt.Errorf("%.40s is given twice", name)
	case len(c.params)+len(c.uploads) == maxParams:
		return errors.New("there are too many parameters")
	}
	return nil
}

func (c *call) add(name, value string) error {
	if c.text += len(value); c.text > maxText {
		return fmt.Errorf("the text is over %d bytes", maxText)
	}
	err := c.claim(name)
	c.params.Set(name, value)
	return err
}

func (c *call) readForm(data []byte) error {
	form, err := url.ParseQuery(string(data))
	for name, values := range form {
		for _, value := range values {
			err = cmp.Or(err, c.add(name, value))
		}
	}
	return err
}

func (c *call) readJSON(data []byte) error {
	var members map[string]jsontext.Value
	if json.Unmarshal(data, &members) != nil {
		return errors.New("the body is not one JSON object with distinct names")
	}
	for name, raw := range members {
		value := string(raw)
		switch raw.Kind() {
		case 'n':
			continue
		case '"':
			_ = json.Unmarshal(raw, &value) // It has been parsed once.
		}
		if err := c.add(name, value); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) readParts(parts *multipart.Reader) error {
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped one means that the body was cut.
			return nil
		} else if err != nil {
			return err
		}
		content, err := io.ReadAll(part)
		switch {
		case err != nil:
		case part.FileName() == "":
			err = c.add(part.FormName(), string(content))
		default:
			err = c.claim(part.FormName())
			c.uploads = append(c.uploads, upload{part.FormName(), strings.Map(plainInName, part.FileName()), content})
		}
		if err != nil {
			return err
		}
	}
}

// plainInName replaces what could end a quoted file name.
func plainInName(r rune) rune {
	if r < ' ' || strings.ContainsRune("\"\\;\x7f", r) {
		return '_'
	}
	return r
}

// isWord is true of parameters' names and files' ids, and of no URL or path.
func isWord(s string) bool {
	return s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") == ""
}

// request writes c out for a method.
func (c *call) request(method string) Request {
	r := Request{Method: method, Target: strings.TrimSpace(method + " " + c.params.Get("chat_id"))}
	if len(c.uploads) == 0 {
		r.ContentType, r.Body = "application/x-www-form-urlencoded", []byte(c.params.Encode())
		return r
	}
	// Writes to a buffer do not fail.
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, name := range slices.Sorted(maps.Keys(c.params)) {
		_ = form.WriteField(name, c.params.Get(name))
	}
	for _, u := range c.uploads {
		file, _ := form.CreateFormFile(u.param, u.filename)
		_, _ = file.Write(u.content)
	}
	_ = form.Close()
	r.ContentType, r.Body = form.FormDataContentType(), body.Bytes()
	return r
}
