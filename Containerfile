# The image that `make image` builds, for a machine with Docker or podman: docker build -f Containerfile -t bursar .
ARG BASE=debian:12-slim
FROM $BASE AS build
WORKDIR /src
COPY .ci/packages .ci/
COPY scripts/common.sh scripts/
RUN .ci/packages build
COPY . .
RUN make -j"$(nproc)" build/bursar && packaging/image/rootfs build/bursar /rootfs

FROM scratch
COPY --from=build /rootfs /
USER 65532:65532
ENV PATH=/usr/bin
ENTRYPOINT ["/usr/bin/bursar"]
LABEL org.opencontainers.image.title=bursar
