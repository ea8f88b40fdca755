// Makes one call with an official SDK for each line of its input, and prints what came of it.
import { createInterface } from "node:readline";

import { Octokit } from "@octokit/rest";
import Stripe from "stripe";

const { VISTO_URL, VISTO_TOKEN } = process.env;
const { host, port } = new URL(VISTO_URL);
const stripe = new Stripe(VISTO_TOKEN, {
  host: `${host}/proxy/stripe`,
  port,
  protocol: "http",
  httpClient: Stripe.createFetchHttpClient(),
  maxNetworkRetries: 0,
});
const github = new Octokit({ auth: VISTO_TOKEN, baseUrl: `${VISTO_URL}/proxy/github` });
const repo = { owner: "acme", repo: "shop" };

const calls = {
  charge: (id) => stripe.charges.retrieve(id),
  refund: (charge) => stripe.refunds.create({ charge, amount: 5000, metadata: { order: "A-7" } }),
  misdirected: () => stripe.rawRequest("POST", "/v1/refunds", { _method: "DELETE" }),
  issues: () => github.paginate(github.issues.listForRepo, repo),
  open: async (title) => (await github.issues.create({ ...repo, title, labels: ["bug"] })).data,
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, argument] = JSON.parse(line);
  const result = await calls[name](argument).then(
    (value) => ({ value }),
    (error) => ({ status: error.statusCode ?? error.status, message: error.message }),
  );
  console.log(JSON.stringify(result));
}
