// This plugin copies a secret from Vault's KV store into a Kubernetes Secret, and follows it.
package main

import (
	"bytes"
	"encoding/json"
	"strings"

	"tenon.dev/sdk/tenon"
	"tenon.dev/sdk/tenonhttp"
)

const vault tenonhttp.Endpoint = "vault"

// VaultSecret names a secret in Vault.
type VaultSecret struct {
	tenon.Object
	Spec struct {
		Path string `json:"path"`
	} `json:"spec"`
}

// reply has the parts of Vault's reply that are used. The rest, such as request_id, differs every time.
type reply struct {
	Version struct {
		Values map[string]any `json:"data"`
	} `json:"data"`
}

func reconcile(wanted VaultSecret, _ tenon.NoConfig) (tenon.Outcome, error) {
	// Each namespace has a folder of its own in Vault, so that nobody can ask for another's secrets.
	path := tenonhttp.Path(wanted.Metadata.Namespace) + tenonhttp.Path(strings.Split(wanted.Spec.Path, "/")...)
	// A sealed or stopped Vault ends the call here. Neither that nor an error prunes, so the Secret stays as it is.
	found, err := tenonhttp.ReadJSON[reply](vault.Get(path))
	switch {
	case err != nil:
		return tenon.Outcome{}, err
	case found == nil:
		return tenon.Outcome{}, tenon.Waiting("NotInVault", "Vault has no secret at "+path+": create it")
	case found.Version.Values == nil:
		return tenon.Outcome{}, tenon.Failed("UnreadableReply", "the reply has no data.data: use a KV store of version 2")
	}

	data := tenon.SecretData{}
	for key, value := range found.Version.Values {
		data[key] = asText(value)
	}
	return tenon.Ready(), tenon.Apply(tenon.NewSecret(wanted.Metadata.Name, data))
}

// asText copies a value that is not a string as JSON.
func asText(value any) []byte {
	if text, isText := value.(string); isText {
		return []byte(text)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes())
}

func init() { tenon.Export(tenon.Plugin[VaultSecret, tenon.NoConfig]{Reconcile: reconcile}) }

func main() {}
