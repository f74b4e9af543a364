# An image of one program, its shared libraries and the public root certificates. It has no shell.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=symbols cargo install --locked --path . --root /installed \
    && deploy/image-root.sh /image /installed/bin/causey

# `--build-context build=DIR` packs a binary that is already built: deploy/image-root.sh DIR/image BINARY.
FROM scratch
COPY --from=build /image/ /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/causey"]
CMD ["operator"]
