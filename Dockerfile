# Temporal's worker needs glibc, so the base is Debian and not Alpine.
FROM node:26-trixie-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:26-trixie-slim
# The worker checks Temporal Cloud's certificate against the system's roots, which the slim image leaves out.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/src/cli/main.js /usr/local/bin/spanledger
ENV NODE_ENV=production
USER node
EXPOSE 8480 4318 4317
ENTRYPOINT ["spanledger"]
CMD ["serve", "--host", "0.0.0.0"]
