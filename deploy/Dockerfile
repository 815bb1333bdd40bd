# `make image` fills the context: the static binary, which holds the plugins, and the CA roots for OCI registries.
FROM scratch
COPY ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY tenon /tenon
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/tenon"]
CMD ["run", "--listen=[::]:8080", "--cache-dir=/cache", "--log-format=json"]
