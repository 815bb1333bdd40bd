package tenonhttp

import (
	"strconv"

	"tenon.dev/sdk/internal/host"
	"tenon.dev/sdk/tenon"
)

// ReceiptState says where a send with a receipt stands.
type ReceiptState string

const (
	// Pending means that the request is about to be sent, or may be under way. The host calls the plugin again when
	// that changes.
	Pending ReceiptState = "pending"
	// Answered means that the receipt holds the server's reply.
	Answered ReceiptState = "answered"
	// Unknown means that nobody knows whether the request had its effect. Look for what it may have made. Then either
	// use that and stop planning the send, or revoke it and delete the receipt, so that it is sent again.
	Unknown ReceiptState = "unknown"
)

// Receipt is the result of [Request.SendOnce].
type Receipt struct {
	State ReceiptState
	// Response is set once the State is Answered. Of its headers, only location is kept.
	Response Response
}

// Send plans to send the request. The object is not ready until a later call plans no send. The only error is that the
// body given to [Request.JSON] cannot be encoded.
func (request Request) Send() error {
	if request.err != nil {
		host.Unplanned.Store(&request.err)
		return request.err
	}
	request.options.MaxAge = nil
	host.Current().Send(request.sent, request.options.encoded())
	return nil
}

// SendOnce plans to send the request once, and says where that stands. The host notes the send and its reply in the
// Secret receipt, which needs a write grant. While that Secret exists nothing is sent, whatever the request now says.
func (request Request) SendOnce(receipt tenon.Ref) (Receipt, error) {
	if receipt != tenon.SecretKind.Named(receipt.Name).In(receipt.Namespace) {
		return Receipt{}, tenon.Invalid("InvalidReceipt", receipt.String()+" cannot be a receipt: name a Secret")
	}
	request.options.Receipt = tenon.Map{"name": receipt.Name}
	if receipt.Namespace != "" {
		request.options.Receipt["namespace"] = receipt.Namespace
	}
	if err := request.Send(); err != nil {
		return Receipt{}, err
	}
	secret, err := tenon.Get[tenon.Secret](receipt)
	switch {
	case err != nil:
		return Receipt{}, err
	case secret == nil || string(secret.Data["state"]) == "sending":
		return Receipt{State: Pending}, nil
	case string(secret.Data["state"]) != "answered":
		return Receipt{State: Unknown}, nil
	}
	status, _ := strconv.Atoi(string(secret.Data["status"]))
	response := Response{status, map[string]string{}, secret.Data["body"]}
	if location := secret.Data["location"]; len(location) > 0 {
		response.Headers["location"] = string(location)
	}
	return Receipt{Answered, response}, nil
}
