# From the repository's root: docker build -f deploy/Dockerfile -t lagline:0.1.0 .

# The stage or image that holds /out. Naming a prebuilt one skips the build.
ARG ARTIFACTS=build

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN deploy/build-static /out

FROM ${ARTIFACTS} AS artifacts

FROM scratch
COPY --from=artifacts /out/ /
# Group 0 can read the kubelet's logs.
USER 65532:0
# glibc would give each thread a heap of its own, and keep each at its peak. That doubles the memory of a busy agent.
ENV MALLOC_ARENA_MAX=1
EXPOSE 9788
ENTRYPOINT ["/lagline"]
CMD ["run", "--listen", "0.0.0.0:9788"]
