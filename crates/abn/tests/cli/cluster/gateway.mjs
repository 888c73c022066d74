// Stands where Temporal Cloud's front end does: it wants TLS, a client's certificate and an API key.
import { readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";

const [port, apiKey] = process.argv.slice(2);
const upstream = connect(`http://127.0.0.1:${port}`);
const [key, cert, ca] = ["leaf.key", "leaf.pem", "ca.pem"].map((name) => readFileSync(name));
const server = createSecureServer({ key, cert, ca, requestCert: true, rejectUnauthorized: true });

server.on("stream", (stream, headers) => {
  stream.on("error", () => {});
  if (headers.authorization !== `Bearer ${apiKey}`) {
    const denial = { "grpc-status": "16", "grpc-message": "Request%20unauthorized." };
    stream.respond({ ":status": 200, ...denial }, { endStream: true });
    return;
  }
  const request = stream.pipe(upstream.request({ ...headers, ":scheme": "http" }));
  let trailers = {};
  request.on("error", () => stream.close());
  request.on("trailers", (given) => Object.assign(trailers, given));
  request.on("response", (response) => {
    if (stream.destroyed) return;
    trailers = "grpc-status" in response ? { "grpc-status": response["grpc-status"] } : {};
    stream.respond(response, { waitForTrailers: true });
    request.pipe(stream);
  });
  stream.on("wantTrailers", () => stream.sendTrailers(trailers));
  stream.on("close", () => request.close());
});
server.listen(0, "127.0.0.1", () => console.log(`${server.address().port} is open`));
