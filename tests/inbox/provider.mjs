// A real OpenID provider. Its sign-in page takes the account's claims as JSON.
// Usage: node provider.mjs PORT REDIRECT_URI...

import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

const [port, ...redirect_uris] = process.argv.slice(2);
const accounts = new Map();
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "visto", client_secret: "s3cret: +/&", redirect_uris }],
  claims: { email: ["email", "email_verified"], groups: ["groups"], roles: ["roles", "xms_edov"] },
  // By default the claims of a scope come only from userinfo. Google, Entra and Keycloak put them in the ID token.
  conformIdTokenClaims: process.env.CLAIMS_IN_ID_TOKEN === undefined,
  features: { devInteractions: { enabled: false }, userinfo: { enabled: process.env.CLAIMS_IN_ID_TOKEN === undefined } },
  pkce: { required: () => true },
  findAccount: (_, accountId) => ({ accountId, claims: () => accounts.get(accountId) }),
});

async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end('<form method="post"><input name="claims"><button>Continue</button></form>');
  }
  const typed = new URLSearchParams(await text(request)).get("claims");
  if (!typed) return provider.interactionFinished(request, response, { error: "access_denied" });
  const claims = JSON.parse(typed);
  accounts.set(claims.sub, claims);
  const grant = new provider.Grant({ accountId: claims.sub, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId: claims.sub }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const rest = provider.callback();
createServer((request, response) => (request.url.startsWith("/interaction/") ? signIn : rest)(request, response)).listen(
  Number(port),
  "127.0.0.1",
);
