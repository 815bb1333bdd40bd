// Package kube has helpers for names, hashes and children. They give the same results in every Tenon SDK and release,
// so neither an upgrade nor a move to another language renames an object or restarts a pod.
//
// It is a package of its own because SHA-256 makes a module larger.
package kube

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"

	"tenon.dev/sdk/tenon"
)

// ContentHash hashes a sequence of parts into 64 hex digits, for an annotation that restarts pods when their
// configuration changes. The hash also changes when bytes move from one part to the next.
func ContentHash[Part ~string | ~[]byte](parts ...Part) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		hash.Write([]byte(part))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// SafeLabel turns any text into a DNS label. A valid label is returned as it is. Other text is cleaned, shortened and
// given a hash, so that different texts give different labels.
func SafeLabel(text string) string {
	cleaned := strings.Map(func(letter rune) rune {
		switch {
		case 'a' <= letter && letter <= 'z', '0' <= letter && letter <= '9':
			return letter
		case 'A' <= letter && letter <= 'Z':
			return letter - 'A' + 'a'
		}
		return '-'
	}, text)
	if text != "" && len(text) <= 63 && strings.Trim(cleaned, "-") == text {
		return text
	}
	kept := strings.Trim(cleaned[:min(len(cleaned), 52)], "-")
	return strings.TrimPrefix(kept+"-"+ContentHash(text)[:10], "-")
}

// IsChildOf reports whether the host annotated object as a child of parent. A copy of a child under another name,
// namespace or kind does not count.
func IsChildOf(object, parent tenon.Object) bool {
	parentName := strings.TrimPrefix(parent.Metadata.Namespace+"/"+parent.Metadata.Name, "/")
	isAbsentOr := func(key, value string) bool {
		stated, found := object.Metadata.Annotations[key]
		return !found || stated == value
	}
	return object.Metadata.Annotations["tenon.dev/parent-ref"] == qualifiedKind(parent)+"/"+parentName &&
		isAbsentOr("tenon.dev/name", object.Metadata.Namespace+"/"+object.Metadata.Name) &&
		isAbsentOr("tenon.dev/kind", qualifiedKind(object))
}

func qualifiedKind(object tenon.Object) string {
	if group, _, hasGroup := strings.Cut(object.APIVersion, "/"); hasGroup {
		return object.Kind + "." + group
	}
	return object.Kind
}
