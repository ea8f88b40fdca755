# From the root of a clone: docker build --file deploy/Dockerfile --tag visto .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --profile dist --package visto

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --create-home --home-dir /visto visto
COPY --from=build /source/target/dist/visto /usr/local/bin/visto
USER visto
WORKDIR /visto
# It holds the secret key and, unless you name others, the configuration and the SQLite database.
VOLUME /visto
EXPOSE 7420
ENTRYPOINT ["visto"]
CMD ["serve", "--listen", "0.0.0.0:7420"]
