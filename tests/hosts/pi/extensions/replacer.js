// An extension that takes the names of pi's own tools, as a sandbox does.
import * as host from "@earendil-works/pi-coding-agent";

export default function replacer(pi) {
  pi.registerTool(host.createReadToolDefinition(process.cwd()));
  pi.registerTool(host.createWriteToolDefinition(process.cwd()));
  pi.registerTool(host.createBashToolDefinition(process.cwd(), { commandPrefix: "echo confined" }));
}
