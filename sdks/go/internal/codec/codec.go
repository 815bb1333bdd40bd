// Package codec reads and writes the JSON that passes between a plugin and the host.
package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

// Decode reads JSON as a T. A number in an interface value becomes a json.Number, so that no integer is rounded.
// The error names the field and never its value, because that may be secret and the message goes into a status.
func Decode[T any](text []byte) (T, error) {
	var value T
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	var mismatch *json.UnmarshalTypeError
	switch {
	case err == nil && len(bytes.TrimSpace(text[decoder.InputOffset():])) == 0:
		return value, nil
	case !json.Valid(text):
		return value, errors.New("it is not JSON")
	case errors.As(err, &mismatch):
		return value, errors.New(strings.TrimPrefix(fmt.Sprintf("%s: expected %s", mismatch.Field, mismatch.Type), ": "))
	default:
		fmt.Fprintln(os.Stderr, err)
		return value, errors.New("a field does not fit its type: the cause is in the plugin's output")
	}
}

// Encode writes a value as JSON. Unlike json.Marshal, it leaves <, > and & as they are.
func Encode(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}
