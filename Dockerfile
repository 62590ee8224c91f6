# Dragoman as a gateway to providers, without the embedded engine. docs/deploying.md has the steps.

FROM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json tsconfig.library.json ./
COPY scripts scripts
COPY adapters adapters
COPY src src
RUN npm run build
RUN npm prune --omit=dev --omit=optional --ignore-scripts --no-audit --no-fund

FROM node:24-slim
WORKDIR /app
COPY --from=build /src/package.json ./
COPY --from=build /src/node_modules node_modules
COPY --from=build /src/dist dist
RUN ln -s /app/dist/src/cli/main.js /usr/local/bin/dragoman
USER node
ENV DRAGOMAN_HOME=/home/node DRAGOMAN_HOST=0.0.0.0 DRAGOMAN_PORT=3724
EXPOSE 3724
HEALTHCHECK CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.DRAGOMAN_PORT}/ready`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["dragoman"]
CMD ["serve"]
