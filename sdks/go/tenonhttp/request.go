// Package tenonhttp calls outside services over HTTP, through the endpoints of the Plugin object.
//
// A request is either a read or a send. A read changes nothing, and is answered at once. A send only adds to the plan,
// and the host makes it at least once after the call. So plan a send only while a read shows that it is needed:
//
//	const gitea tenonhttp.Endpoint = "gitea"
//
//	found, err := tenonhttp.ReadJSON[tenon.Map](gitea.Get(tenonhttp.Path("orgs", name)))
//	if err == nil && found == nil {
//		err = gitea.Post("/orgs").JSON(tenon.Map{"username": name}).Send()
//	}
//
// A read that gets no answer, or a 401, 403, 429 or 5xx, ends the call. So a plugin never takes an outage for absence.
package tenonhttp

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tenon.dev/sdk/internal/codec"
	"tenon.dev/sdk/internal/host"
	"tenon.dev/sdk/tenon"
)

// Endpoint is the name of an entry in the Plugin object's endpoints.
//
// Each method starts a [Request]. Its url is a path below the endpoint's url, or a whole URL if the endpoint has urls.
// Make a path that holds an object's values with [Path].
type Endpoint string

// Request starts a request with any method.
func (endpoint Endpoint) Request(method, url string) Request {
	return Request{sent: host.Request{Endpoint: string(endpoint), Method: method, URL: url}}
}

// Get starts a GET.
func (endpoint Endpoint) Get(url string) Request { return endpoint.Request("GET", url) }

// Post starts a POST.
func (endpoint Endpoint) Post(url string) Request { return endpoint.Request("POST", url) }

// Put starts a PUT.
func (endpoint Endpoint) Put(url string) Request { return endpoint.Request("PUT", url) }

// Patch starts a PATCH.
func (endpoint Endpoint) Patch(url string) Request { return endpoint.Request("PATCH", url) }

// Delete starts a DELETE.
func (endpoint Endpoint) Delete(url string) Request { return endpoint.Request("DELETE", url) }

// Request does nothing until it is read or sent. Each method that adds to it returns a copy.
type Request struct {
	sent    host.Request
	options options
	// err is why the body could not be encoded. The read or the send returns it.
	err error
}

type options struct {
	Accept  []int          `json:"accept,omitempty"`
	MaxAge  *uint32        `json:"maxAge,omitempty"`
	Receipt map[string]any `json:"receipt,omitempty"`
}

func (options options) encoded() string {
	text, _ := codec.Encode(options)
	return text
}

// Query adds a parameter to the query, percent-encoded.
func (request Request) Query(name, value string) Request {
	separator := "?"
	if strings.Contains(request.sent.URL, "?") {
		separator = "&"
	}
	request.sent.URL += separator + escape(name) + "=" + escape(value)
	return request
}

// Header sets a header, in place of any earlier one of that name.
func (request Request) Header(name, value string) Request {
	others := slices.DeleteFunc(slices.Clone(request.sent.Headers), isHeader(name))
	request.sent.Headers = append(others, host.Header{name, value})
	return request
}

// Body sets the body.
func (request Request) Body(body []byte) Request {
	request.sent.Body = body
	return request
}

// JSON sets a JSON body, and a Content-Type unless there is one.
func (request Request) JSON(body any) Request {
	if !slices.ContainsFunc(request.sent.Headers, isHeader("content-type")) {
		request = request.Header("content-type", "application/json")
	}
	text, err := codec.Encode(body)
	request.sent.Body, request.err = []byte(text), err
	return request
}

// Accept lets a read return these statuses although they are 401, 403, 429 or 5xx, or lets them count as the success of
// a send.
func (request Request) Accept(statuses ...int) Request {
	request.options.Accept = slices.Concat(request.options.Accept, statuses)
	return request
}

// MaxAge sets how old the reply to a read may be, in place of the endpoint's interval.
func (request Request) MaxAge(age time.Duration) Request {
	seconds := uint32(min(max(age/time.Second, 0), math.MaxUint32))
	request.options.MaxAge = &seconds
	return request
}

// String returns the method, the path and the endpoint. It leaves out the rest, which may be secret.
func (request Request) String() string {
	path, _, _ := strings.Cut(request.sent.URL, "?")
	return fmt.Sprintf("%s %s of the endpoint %s", request.sent.Method, path, request.sent.Endpoint)
}

func (request Request) failure(reason, what string) error {
	return tenon.Failed(reason, request.String()+" "+what)
}

func isHeader(name string) func(host.Header) bool {
	return func(header host.Header) bool { return strings.EqualFold(header[0], name) }
}

// Path joins segments into a path, so that each stays one segment whatever it holds: Path("orgs", "a b?") is
// "/orgs/a%20b%3F". The host refuses a request in which a segment has a slash, or is "." or "..".
func Path(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + escape(segment))
	}
	return path.String()
}

// escape percent-encodes all but the characters that have no meaning anywhere in a URL. Package net/url would make
// every module larger.
func escape(text string) string {
	const plain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"
	var escaped []byte
	for _, unit := range []byte(text) {
		if strings.IndexByte(plain, unit) >= 0 {
			escaped = append(escaped, unit)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", unit)
		}
	}
	return string(escaped)
}
