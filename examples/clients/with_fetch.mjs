async function post(url, body) {
  const headers = { "Content-Type": "application/json" };
  const reply = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
  console.log(await reply.text());
}

const call = { domain: "fintech", tool: "dispatch_wire", task_description: "Pay a supplier by wire", arguments: { amount: 1 } };
await post(`${process.env.ACHROMAT_BASE_URL}/api/v1/recall`, call);
await post(`${process.env.AIGENT_BASE_URL}/v0/tablet/next`, {});
