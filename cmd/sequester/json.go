package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"reflect"
	"time"

	"github.com/sequester/sequester/internal/safetext"
)

// encodeJSON is the one form of our JSON: no list is null, times are in UTC, and untrusted
// text cannot act on a terminal. It changes answer to fit.
func encodeJSON[T any](answer *T) ([]byte, error) {
	settle(reflect.ValueOf(answer))
	return safetext.JSON(answer)
}

func settle(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		settle(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 { // It is no list in JSON.
			return
		}
		if v.IsNil() && v.CanSet() {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		for i := range v.Len() {
			settle(v.Index(i))
		}
	case reflect.Map:
		if v.IsNil() && v.CanSet() {
			v.Set(reflect.MakeMap(v.Type()))
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(inUTC(v.Interface().(time.Time))))
			return
		}
		for field, value := range v.Fields() {
			if field.IsExported() || field.Anonymous {
				settle(value)
			}
		}
	}
}

// inUTC stops at the year 9999, as RFC 3339 does. A signer may claim a later time.
func inUTC(t time.Time) time.Time {
	if last := time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC); t.After(last) {
		return last
	}
	return t.UTC()
}

func printJSON[T any](answer *T) error {
	data, err := encodeJSON(answer)
	if err != nil {
		return err
	}
	return printOut(data)
}

// writeJSONLine is for a stream, which has one object to a line.
func writeJSONLine[T any](out io.Writer, event *T) error {
	indented, err := encodeJSON(event)
	var line bytes.Buffer
	if err = cmp.Or(err, json.Compact(&line, indented)); err != nil {
		return err
	}
	_, err = out.Write(append(line.Bytes(), '\n'))
	return err
}
