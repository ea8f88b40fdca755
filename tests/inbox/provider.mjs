// A real OpenID provider. Its sign-in page takes the account's claims as JSON.
// Usage: node provider.mjs PORT REDIRECT_URI...
// POST /accounts replaces an account's claims, or ends it if they say `disabled`. GET /accounts lists refresh tokens.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import Provider from "oidc-provider";

const [port, ...redirect_uris] = process.argv.slice(2);
const [accounts, refreshTokens] = [new Map(), []];
const { CLAIMS_IN_ID_TOKEN, REFRESH } = process.env;
const grant_types = REFRESH ? ["authorization_code", "refresh_token"] : ["authorization_code"];
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "visto", client_secret: "s3cret: +/&", redirect_uris, grant_types }],
  claims: { openid: ["sub", "nbf"], email: ["email", "email_verified"], groups: ["groups"], roles: ["roles", "xms_edov"] },
  // By default the claims of a scope come only from userinfo. Google, Entra and Keycloak put them in the ID token.
  conformIdTokenClaims: !CLAIMS_IN_ID_TOKEN && !REFRESH,
  features: { devInteractions: { enabled: false }, userinfo: { enabled: !CLAIMS_IN_ID_TOKEN } },
  pkce: { required: () => true },
  findAccount,
  issueRefreshToken: () => Boolean(REFRESH),
  expiresWithSession: () => false,
  // A token that is used twice then ends its whole grant.
  rotateRefreshToken: true,
});
provider.on("refresh_token.saved", (token) => refreshTokens.push({ sub: token.accountId, token: token.jti }));

// Okta keeps `email_verified` for userinfo.
function findAccount(_, accountId) {
  const all = accounts.get(accountId);
  const claims = (use) => (all.like_okta && use === "id_token" ? { ...all, email_verified: undefined } : all);
  return all.disabled ? undefined : { accountId, claims };
}

async function administer(request, response) {
  if (request.method === "POST") {
    const claims = JSON.parse(await text(request));
    accounts.set(claims.sub, claims);
  }
  response.end(JSON.stringify(refreshTokens));
}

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
const route = (url) => (url.startsWith("/interaction/") ? signIn : url === "/accounts" ? administer : rest);
createServer((request, response) => route(request.url)(request, response)).listen(Number(port), "127.0.0.1");
