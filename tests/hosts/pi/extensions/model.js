// The scripted model. It is an extension so that several runs can share one home folder.
export default function model(pi) {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const models = [{ id: "m", name: "m", reasoning: false, input: ["text", "image"], cost, contextWindow: 100_000, maxTokens: 1000 }];
  pi.registerProvider("mock", { baseUrl: `${process.env.MOCK_URL}/v1`, apiKey: "dummy", api: "openai-completions", models });
}
