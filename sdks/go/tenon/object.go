package tenon

import "time"

// Map is a JSON object. It is the short way to write a manifest. In one that was read, each number is a json.Number.
type Map = map[string]any

// Kind names a Kubernetes kind, such as Kind{APIVersion: "apps/v1", Kind: "Deployment"}.
type Kind struct{ APIVersion, Kind string }

// The kinds that plugins use most.
var (
	ConfigMapKind  = Kind{"v1", "ConfigMap"}
	DeploymentKind = Kind{"apps/v1", "Deployment"}
	JobKind        = Kind{"batch/v1", "Job"}
	NamespaceKind  = Kind{"v1", "Namespace"}
	SecretKind     = Kind{"v1", "Secret"}
	ServiceKind    = Kind{"v1", "Service"}
)

// Named refers to the object of this kind and name in the reconciled object's namespace.
func (kind Kind) Named(name string) Ref {
	return Ref{APIVersion: kind.APIVersion, Kind: kind.Kind, Name: name}
}

// Ref refers to one object. An empty Namespace is that of the reconciled object, and a cluster-scoped kind ignores it.
type Ref struct{ APIVersion, Kind, Namespace, Name string }

// In refers to the object of the same kind and name in this namespace.
func (ref Ref) In(namespace string) Ref {
	ref.Namespace = namespace
	return ref
}

// Object returns the start of a manifest for the object, to embed in a type that you apply.
func (ref Ref) Object() Object {
	return Object{ref.APIVersion, ref.Kind, Metadata{Namespace: ref.Namespace, Name: ref.Name}}
}

// String returns text such as "Secret shop/db".
func (ref Ref) String() string {
	if ref.Namespace == "" {
		return ref.Kind + " " + ref.Name
	}
	return ref.Kind + " " + ref.Namespace + "/" + ref.Name
}

// Object has the fields that every Kubernetes object has. Embed it in a struct with the other fields that you use.
type Object struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
}

// Ref refers to this object, for use in a read or a plan entry.
func (object Object) Ref() Ref {
	return Ref{object.APIVersion, object.Kind, object.Metadata.Namespace, object.Metadata.Name}
}

// Metadata has the parts of an object's metadata that plugins use.
type Metadata struct {
	Name string `json:"name"`
	// Namespace is empty for a cluster-scoped object.
	Namespace         string    `json:"namespace,omitempty"`
	UID               string    `json:"uid,omitempty"`
	ResourceVersion   string    `json:"resourceVersion,omitempty"`
	Generation        int64     `json:"generation,omitempty"`
	CreationTimestamp time.Time `json:"creationTimestamp,omitzero"`
	// DeletionTimestamp is zero until the object's deletion has begun.
	DeletionTimestamp time.Time         `json:"deletionTimestamp,omitzero"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	Finalizers        []string          `json:"finalizers,omitempty"`
	OwnerReferences   []OwnerReference  `json:"ownerReferences,omitempty"`
}

// OwnerReference names an object whose deletion makes Kubernetes delete this one.
type OwnerReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	// Controller says whether this owner manages the object. At most one owner does.
	Controller bool `json:"controller,omitempty"`
}
