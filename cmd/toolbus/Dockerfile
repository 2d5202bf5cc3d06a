# Build from the repository's root: docker build -f cmd/toolbus/Dockerfile .
FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
ENV CGO_ENABLED=0
RUN go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /out/toolbus ./cmd/toolbus \
 && go build -trimpath -ldflags "-s -w" -o /out/refund-worker ./examples/refund/worker

# Alpine has the shell that run_command needs, and wget for health checks.
FROM alpine:3 AS base
# A new volume takes its owner from the folder that it is mounted on.
RUN adduser -D -u 10001 toolbus \
 && install -d -o toolbus -g toolbus -m 700 /var/lib/toolbus /etc/toolbus/key /etc/toolbus/nats /etc/toolbus/worker
USER 10001

FROM base AS refund-worker
COPY --from=build /out/refund-worker /usr/local/bin/
ENTRYPOINT ["refund-worker"]

FROM base AS toolbus
COPY --from=build /out/toolbus /usr/local/bin/
ENV TOOLBUS_DATA_DIR=/var/lib/toolbus
EXPOSE 4222 7420
ENTRYPOINT ["toolbus"]
CMD ["serve"]
