package host

import (
	"runtime"
	"time"
	"unsafe"
)

// In each signature, an option is a flag and then its value, and a record is its fields in order. A result that is
// more than one number is written to the last argument.

//go:wasmimport tenon:operator/cluster@1.1.0 get
func get(apiVersion, kind string, hasNamespace bool, namespace, name string, result unsafe.Pointer)

//go:wasmimport tenon:operator/cluster@1.1.0 list
func list(apiVersion, kind string, hasNamespace bool, namespace, selector string, result unsafe.Pointer)

//go:wasmimport tenon:operator/cluster@1.1.0 serves
func serves(apiVersion, kind string) bool

//go:wasmimport tenon:operator/plan@1.1.0 apply
func apply(object string, hasOptions bool, options string)

//go:wasmimport tenon:operator/plan@1.1.0 keep
func keep(apiVersion, kind string, hasNamespace bool, namespace, name string)

//go:wasmimport tenon:operator/plan@1.1.0 patch
func patch(apiVersion, kind string, hasNamespace bool, namespace, name, fields string)

//go:wasmimport tenon:operator/plan@1.1.0 delete
func remove(apiVersion, kind string, hasNamespace bool, namespace, name string)

//go:wasmimport tenon:operator/plan@1.1.0 barrier
func barrier()

//go:wasmimport tenon:operator/plan@1.1.0 owned-by
func ownedBy(apiVersion, kind string, hasNamespace bool, namespace, name string)

//go:wasmimport tenon:operator/plan@1.1.0 set-status
func setStatus(status string)

//go:wasmimport tenon:operator/plan@1.1.0 set-condition
func setCondition(conditionType string, truth uint32, reason, message string)

//go:wasmimport tenon:operator/plan@1.1.0 emit-event
func emitEvent(isWarning bool, reason, message string)

//go:wasmimport tenon:operator/plan@1.1.0 requeue-after
func requeueAfter(seconds uint32)

//go:wasmimport tenon:operator/http@1.1.0 read
func read(endpoint, method, url string, headers unsafe.Pointer, count uint32, body string,
	hasOptions bool, options string, result unsafe.Pointer)

//go:wasmimport tenon:operator/http@1.1.0 send
func send(endpoint, method, url string, headers unsafe.Pointer, count uint32, body string,
	hasOptions bool, options string)

// Package crypto/rand ends up here too, but it would make every module much larger.
//
//go:wasmimport wasi_snapshot_preview1 random_get
func randomGet(buffer unsafe.Pointer, length uint32) uint32

// sandbox is the real host.
type sandbox struct{}

func init() { Installed = sandbox{} }

func (target Ref) fields() (apiVersion, kind string, hasNamespace bool, namespace, name string) {
	hasNamespace = target.Namespace != ""
	return valid(target.APIVersion), valid(target.Kind), hasNamespace, valid(target.Namespace), valid(target.Name)
}

func (sandbox) Get(target Ref) ([]byte, bool) {
	var result struct {
		found  bool
		object span
	}
	apiVersion, kind, hasNamespace, namespace, name := target.fields()
	get(apiVersion, kind, hasNamespace, namespace, name, unsafe.Pointer(&result))
	return itemsOf[byte](result.object), result.found
}

func (sandbox) List(apiVersion, kind, namespace, selector string) [][]byte {
	var result span
	list(valid(apiVersion), valid(kind), namespace != "", valid(namespace), valid(selector), unsafe.Pointer(&result))
	objects := make([][]byte, result.length)
	for index, object := range itemsOf[span](result) {
		objects[index] = itemsOf[byte](object)
	}
	return objects
}

func (sandbox) Serves(apiVersion, kind string) bool { return serves(valid(apiVersion), valid(kind)) }
func (sandbox) Apply(object, options string)        { apply(valid(object), true, options) }
func (sandbox) Keep(target Ref)                     { keep(target.fields()) }
func (sandbox) Delete(target Ref)                   { remove(target.fields()) }
func (sandbox) Barrier()                            { barrier() }
func (sandbox) OwnedBy(owner Ref)                   { ownedBy(owner.fields()) }
func (sandbox) SetStatus(status string)             { setStatus(valid(status)) }
func (sandbox) RequeueAfter(seconds uint32)         { requeueAfter(seconds) }
func (sandbox) Now() time.Time                      { return time.Now() }

func (sandbox) Patch(target Ref, fields string) {
	apiVersion, kind, hasNamespace, namespace, name := target.fields()
	patch(apiVersion, kind, hasNamespace, namespace, name, valid(fields))
}

func (sandbox) SetCondition(conditionType, status string, cause Cause) {
	truth := map[string]uint32{"True": 0, "False": 1, "Unknown": 2}[status]
	setCondition(valid(conditionType), truth, valid(cause.Reason), valid(cause.Message))
}

func (sandbox) EmitEvent(isWarning bool, cause Cause) {
	emitEvent(isWarning, valid(cause.Reason), valid(cause.Message))
}

func (sandbox) Read(request Request, options string) Response {
	var result struct {
		status        uint16
		headers, body span
	}
	request.lower(func(headers unsafe.Pointer, count uint32) {
		read(valid(request.Endpoint), valid(request.Method), valid(request.URL), headers, count, string(request.Body),
			true, options, unsafe.Pointer(&result))
	})
	response := Response{Status: int(result.status), Body: itemsOf[byte](result.body)}
	for _, header := range itemsOf[[2]span](result.headers) {
		name, value := itemsOf[byte](header[0]), itemsOf[byte](header[1])
		response.Headers = append(response.Headers, Header{string(name), string(value)})
	}
	return response
}

func (sandbox) Send(request Request, options string) {
	request.lower(func(headers unsafe.Pointer, count uint32) {
		send(valid(request.Endpoint), valid(request.Method), valid(request.URL), headers, count, string(request.Body),
			true, options)
	})
}

// lower calls use with the request's headers, laid out as the host reads them.
func (request Request) lower(use func(headers unsafe.Pointer, count uint32)) {
	texts, spans := make([]string, 2*len(request.Headers)), make([]span, 2*len(request.Headers))
	for index := range texts {
		texts[index] = valid(request.Headers[index/2][index%2])
		spans[index] = spanOf(texts[index])
	}
	use(unsafe.Pointer(unsafe.SliceData(spans)), uint32(len(request.Headers)))
	// The garbage collector does not take a span for a pointer.
	runtime.KeepAlive(texts)
}

func (sandbox) FillRandom(buffer []byte) {
	if len(buffer) > 0 && randomGet(unsafe.Pointer(&buffer[0]), uint32(len(buffer))) != 0 {
		panic("tenon: the host gave no random bytes")
	}
}
