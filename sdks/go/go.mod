module tenon.dev/sdk

go 1.24
