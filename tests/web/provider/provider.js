// The certified `oidc-provider`, with a sign-in page that asks only who you are.

import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

const { library, port, client, people } = JSON.parse(process.argv[2]);
const { Provider } = await import(pathToFileURL(library));
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const claims = {
  email: ["email", "email_verified", "xms_edov"],
  profile: ["name", "preferred_username", "hasgroups"],
  groups: ["groups"],
};

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [client],
  claims,
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ ...JSON.parse(readFileSync(people))[sub], sub }),
  }),
  // Nobody is asked for consent, as with a company's own applications.
  async loadExistingGrant({ oidc }) {
    const grant = new provider.Grant({ clientId: client.client_id, accountId: oidc.session.accountId });
    grant.addOIDCScope(oidc.params.scope);
    await grant.save();
    return grant;
  },
});

const PAGE = `<!doctype html><title>Provider</title><link rel="icon" href="data:,">
  <main><form><label>Who <input name="who"></label><button>Let me in</button></form>
  <a href="?who=">Cancel</a></main>`;
const answer = provider.callback();

createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, provider.issuer);
  if (!pathname.startsWith("/interaction/")) return answer(request, response);
  const who = searchParams.get("who");
  if (who === null) return response.setHeader("Content-Type", "text/html").end(PAGE);
  const result = who ? { login: { accountId: who } } : { error: "access_denied" };
  provider.interactionFinished(request, response, result).catch(() => response.writeHead(400).end());
}).listen(port, "127.0.0.1");
