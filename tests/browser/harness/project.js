import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { scratch } from "./scratch.js";

/** `sh held.sh GATES RUN ATTEMPT` prints what the test says to it, and ends with the code in its gate. */
const HELD = `
me="$1/$2.$JOB_NAME.$3"
echo "$JOB_NAME is at work"
said=0
while [ -d "$1" ]; do
  code=$(cat "$me.gate" 2>/dev/null)
  while [ -s "$me.$said" ]; do cat "$me.$said"; said=$((said + 1)); done
  [ -z "$code" ] || exit "$code"
  sleep 0.02
done
exit 9
`;

/** A Flow 2.0 project with the flow `main`. A job is given as its name and then its parents' names: `"c a b"`. */
export class Project {
  #gates = scratch();
  #flow = { config: {}, nodes: [] };
  #said = new Map();

  constructor(name) {
    this.name = name;
    this.path = scratch();
    this.file("p.project", "azkaban-flow-version: 2.0\n").file("held.sh", HELD);
  }

  file(name, text) {
    mkdirSync(dirname(join(this.path, name)), { recursive: true });
    writeFileSync(join(this.path, name), text);
    return this;
  }

  /** Adds nodes as Flow 2.0 writes them. */
  nodes(nodes) {
    this.#flow.nodes.push(...nodes);
    return this.file("main.flow", JSON.stringify(this.#flow, null, 1));
  }

  /** Sets a property of the flow. */
  config(key, value) {
    this.#flow.config[key] = value;
    return this.nodes([]);
  }

  command(job, command, config = {}) {
    const [name, ...dependsOn] = job.split(" ");
    return this.nodes([{ name, type: "command", dependsOn, config: { command, ...config } }]);
  }

  /** A job that goes on until `release`. */
  held(job, config = {}) {
    return this.command(job, `sh held.sh ${this.#gates} \${azkaban.flow.execid} \${azkaban.job.attempt}`, config);
  }

  /** Makes a held job print `text`. */
  say(run, job, text, attempt = 0) {
    const me = `${run}.${job}.${attempt}`;
    const number = this.#said.get(me) ?? 0;
    this.#said.set(me, number + 1);
    writeFileSync(join(this.#gates, `${me}.${number}`), text);
  }

  /** Lets a held job end with `code`, now or as soon as it starts. */
  release(run, job, code = 0, attempt = 0) {
    writeFileSync(join(this.#gates, `${run}.${job}.${attempt}.gate`), `${code}\n`);
  }
}
