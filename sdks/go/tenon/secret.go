package tenon

import "fmt"

// Secret is a Secret that was read with [Get], or one to [Apply].
type Secret struct {
	Object
	Type string     `json:"type,omitempty"`
	Data SecretData `json:"data,omitempty"`
}

// SecretData holds a Secret's values, without their base64.
type SecretData map[string][]byte

// Format prints only the number of values, so that none can slip into a message.
func (data SecretData) Format(state fmt.State, _ rune) {
	fmt.Fprintf(state, "(%d hidden values)", len(data))
}

// NewSecret returns a Secret to [Apply] in the reconciled object's namespace.
func NewSecret(name string, data SecretData) Secret {
	return Secret{Object: SecretKind.Named(name).Object(), Data: data}
}
