# Any image with Node.js and npm will do for BASE_IMAGE. RUNTIME_IMAGE needs only `node` on its PATH.
ARG BASE_IMAGE=node:24-slim
ARG RUNTIME_IMAGE=${BASE_IMAGE}

FROM ${BASE_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build.mjs scripts/
COPY src src
RUN npm run build

FROM ${RUNTIME_IMAGE}
COPY --from=build /build/dist /app
COPY LICENSE /app/
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532:65532
WORKDIR /tmp
# Each of V8's helper threads would otherwise keep freed memory of its own.
ENV MALLOC_ARENA_MAX=1
# On a large node V8 would grow its young generation by 100 MiB or more, for no gain in speed.
ENTRYPOINT ["node", "--max-semi-space-size=8", "/app/taintkeeper.js"]
CMD ["serve"]
