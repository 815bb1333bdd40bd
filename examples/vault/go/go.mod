module tenon.dev/examples/vault

go 1.24

require tenon.dev/sdk v0.0.0

replace tenon.dev/sdk => ../../../sdks/go
