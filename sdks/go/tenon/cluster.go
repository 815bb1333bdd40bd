package tenon

import (
	"fmt"

	"tenon.dev/sdk/internal/codec"
	"tenon.dev/sdk/internal/host"
)

// AllNamespaces stands for every namespace that the grants cover, in [ListOptions].
const AllNamespaces = "*"

// ListOptions narrow a [List]. The zero value lists everything in the reconciled object's namespace.
type ListOptions struct {
	// Namespace is another namespace, or [AllNamespaces].
	Namespace string
	// Selector is a label selector, such as "tier=gold".
	Selector string
}

// Get reads one object as a T, or returns nil if it does not exist. The only error is that the object does not fit T.
//
// Every read is also a watch: the host calls the plugin again when the answer changes. A read that the grants deny, or
// that the cluster cannot answer, ends the call, so nil always means that the object is absent.
func Get[T any](target Ref) (*T, error) {
	text, found := host.Current().Get(host.Ref(target))
	if !found {
		return nil, nil
	}
	object, err := codec.Decode[T](text)
	if err != nil {
		return nil, unreadable(target, err)
	}
	return &object, nil
}

// Exists reports whether the object exists.
func Exists(target Ref) bool {
	_, found := host.Current().Get(host.Ref(target))
	return found
}

// List reads the objects of a kind, sorted by namespace and then by name. Its errors are those of [Get].
func List[T any](kind Kind, options ListOptions) ([]T, error) {
	texts := host.Current().List(kind.APIVersion, kind.Kind, options.Namespace, options.Selector)
	objects := make([]T, len(texts))
	for index, text := range texts {
		var err error
		if objects[index], err = codec.Decode[T](text); err != nil {
			named, _ := codec.Decode[Object](text)
			return nil, unreadable(named.Ref(), err)
		}
	}
	return objects, nil
}

// Serves reports whether the cluster has this kind, for example whether a CRD is installed. It needs no grant.
func Serves(kind Kind) bool {
	return host.Current().Serves(kind.APIVersion, kind.Kind)
}

func unreadable(target Ref, cause error) error {
	return Invalid("Unreadable", fmt.Sprintf("%s is not as the plugin expects: %v", target, cause))
}
