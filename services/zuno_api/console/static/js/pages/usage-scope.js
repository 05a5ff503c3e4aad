// Whose usage a page shows, and of which model.

import { api } from "../api.js";
import { filter } from "../components/controls.js";
import { DAY } from "../format.js";

/** The report's address and query, the menus that narrow it, and the members within it. */
export async function usageScope(me, { member, model }) {
  const address = me.admin ? "/admin/usage" : "/api/usage";
  const query = { model, member: me.admin ? member : null };
  const [members, used] = await Promise.all([
    me.admin ? allMembers() : [me],
    api.all(address, { by: "model", since_ms: (Math.floor(Date.now() / DAY) - 90) * DAY }),
  ]);
  const models = used.data.map((row) => [row.model, row.model]);
  return {
    address,
    query,
    narrowed: Boolean(query.member || query.model),
    members: members.filter(({ id }) => id === (query.member ?? id)),
    filters: [
      me.admin && memberFilter(members, member),
      filter("model", "Model", [["", "All models"], ...models], model),
    ],
  };
}

export async function allMembers() {
  const { data } = await api.all("/admin/members", { limit: 1000 });
  return data.sort((a, b) => a.name.localeCompare(b.name));
}

export const memberOptions = (members) => members.map(({ id, name }) => [id, name]);

export const memberFilter = (members, chosen) =>
  filter("member", "Member", [["", "All members"], ...memberOptions(members)], chosen);
