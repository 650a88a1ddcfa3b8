# PostgreSQL's official image with topk_window installed. docs/install.md shows how to use it.
ARG POSTGRES_TAG=18

FROM postgres:${POSTGRES_TAG} AS build
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
RUN apt-get update && apt-get install -y --no-install-recommends \
        binutils ca-certificates libc6-dev libxxhash-dev make "postgresql-server-dev-$PG_MAJOR"
RUN micromamba create -y -p /opt/gcc -c conda-forge "gcc_impl_linux-$(uname -m | sed s/x86_//)=16"
COPY . /source
RUN make -C /source -j"$(nproc)" install DESTDIR=/staged \
        CC="/opt/gcc/bin/$(uname -m)-conda-linux-gnu-gcc --sysroot=/"

FROM postgres:${POSTGRES_TAG}
COPY --from=build /staged /
COPY debian/copyright /usr/share/doc/topk_window/
