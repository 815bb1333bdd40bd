package tenon

import "tenon.dev/sdk/internal/host"

// RandomBytes returns cryptographically secure bytes, which differ in every call of the plugin. Unlike crypto/rand, a
// unit test can seed them.
func RandomBytes(count int) []byte {
	drawn := make([]byte, count)
	host.Current().FillRandom(drawn)
	return drawn
}

// Password returns random ASCII letters and digits, each equally likely.
//
// To make a password once, read its Secret first, and generate one only if the Secret is absent. That is free of races,
// because the host never lets a create overwrite an object.
func Password(length int) string {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	var password []byte
	for len(password) < length {
		for _, drawn := range RandomBytes(64) {
			if index := int(drawn % 64); index < len(allowed) {
				password = append(password, allowed[index])
			}
		}
	}
	return string(password[:length])
}
