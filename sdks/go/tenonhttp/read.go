package tenonhttp

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"tenon.dev/sdk/internal/codec"
	"tenon.dev/sdk/internal/host"
	"tenon.dev/sdk/tenon"
)

// Response is a server's reply.
type Response struct {
	Status int
	// Headers has the names in lower case. The values of a repeated header are joined by commas.
	Headers map[string]string
	Body    []byte
}

// String shows only the status, so that nothing secret can slip into a message.
func (response Response) String() string {
	return fmt.Sprintf("a reply with the status %d", response.Status)
}

// Decode reads the body of a reply as a T. If it does not fit, the error names the field but not its value.
func Decode[T any](response Response) (T, error) {
	value, err := decodeReply[T](response.Body)
	if err != nil {
		return value, tenon.Failed("UnreadableReply", "a reply is not as the plugin expects: "+err.Error())
	}
	return value, nil
}

// Read returns any reply that does not end the call, which includes a 404 and a redirect. The only error is that the
// body given to [Request.JSON] cannot be encoded.
func (request Request) Read() (Response, error) {
	if request.err != nil {
		return Response{}, request.err
	}
	reply := host.Current().Read(request.sent, request.options.encoded())
	headers := map[string]string{}
	for _, header := range reply.Headers {
		name, value := header[0], header[1]
		if earlier, isRepeated := headers[name]; isRepeated {
			value = earlier + ", " + value
		}
		headers[name] = value
	}
	return Response{reply.Status, headers, reply.Body}, nil
}

// ReadJSON reads a reply's JSON as a T, or returns nil after a 404. Any other status but 2xx and the accepted ones is
// an error with the reason UnexpectedStatus.
func ReadJSON[T any](request Request) (*T, error) {
	response, err := request.Read()
	if err != nil || response.Status == 404 {
		return nil, err
	}
	value, err := parse[T](request, response)
	if err != nil {
		return nil, err
	}
	return &value, nil
}

// ReadPages reads a JSON array from all of its pages. It follows a Link header with rel="next". With none, it asks for
// page=2 and so on until it has as many items as X-Total-Count says.
func ReadPages[T any](request Request) ([]T, error) {
	var items []T
	for {
		page, response, err := readPage[[]T](request)
		if err != nil {
			return nil, err
		}
		items = append(items, page...)
		path, query, _ := strings.Cut(request.sent.URL, "?")
		next, hasNext := nextQuery(query, response.Headers, len(page), len(items))
		if !hasNext {
			return items, nil
		}
		if next == "" || next == query {
			return nil, request.failure("UnreadableReply", "has a link to its next page with no new query: use Read")
		}
		request.sent.URL = path + "?" + next
	}
}

// ReadPagesBy reads pages that name the next one in their body. The function cursor finds that name in a page, and it
// is sent as the query parameter of this name. For the last page, cursor returns "".
func ReadPagesBy[T any](request Request, parameter string, cursor func(page T) string) ([]T, error) {
	var pages []T
	for asked := ""; ; {
		page, _, err := readPage[T](request)
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)
		next := cursor(page)
		if next == "" {
			return pages, nil
		}
		if next == asked {
			return nil, request.failure("UnreadableReply", "has a page that names itself as the next")
		}
		path, query, _ := strings.Cut(request.sent.URL, "?")
		request.sent.URL, asked = path+"?"+withParameter(query, escape(parameter), escape(next)), next
	}
}

func readPage[T any](request Request) (page T, response Response, err error) {
	if response, err = request.Read(); err == nil {
		page, err = parse[T](request, response)
	}
	return page, response, err
}

func parse[T any](request Request, response Response) (T, error) {
	var value T
	advice := "see the server's log"
	switch {
	case response.Status/100 == 2 || slices.Contains(request.options.Accept, response.Status):
		value, err := decodeReply[T](response.Body)
		if err != nil {
			err = request.failure("UnreadableReply", "was not answered as the plugin expects: "+err.Error())
		}
		return value, err
	case response.Status/100 == 3:
		advice = "the host follows no redirect, so correct the URL"
	case response.Status == 404:
		advice = "check the path, and the endpoint's url"
	}
	return value, request.failure("UnexpectedStatus", fmt.Sprintf("was answered with %d: %s", response.Status, advice))
}

// decodeReply refuses a body of null, which package json would turn into an empty list or a zero struct. A plugin
// would take that for absence, and prune.
func decodeReply[T any](body []byte) (T, error) {
	value, err := codec.Decode[T](body)
	kind := reflect.TypeFor[T]().Kind()
	if string(bytes.TrimSpace(body)) == "null" && kind != reflect.Pointer && kind != reflect.Interface {
		err = errors.New("it is null")
	}
	return value, err
}
