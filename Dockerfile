FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/lanceql ./cmd/lanceql \
    && GOOS=$TARGETOS GOARCH=$TARGETARCH scripts/licenses.sh >/out/THIRD_PARTY_LICENSES \
    && mkdir -m 1777 /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
COPY LICENSE /
USER 65532:65532
# Beyond loopback, the server starts only with LANCEQL_TOKEN or LANCEQL_ALLOW_UNAUTHENTICATED=true.
ENV LANCEQL_PATH=/data LANCEQL_LISTEN=0.0.0.0:8080 LANCEQL_LOG_FORMAT=json
EXPOSE 8080
ENTRYPOINT ["/lanceql"]
CMD ["serve"]
