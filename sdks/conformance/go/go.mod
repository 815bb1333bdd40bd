module tenon.dev/conformance

go 1.24

require tenon.dev/sdk v0.0.0

replace tenon.dev/sdk => ../../go
