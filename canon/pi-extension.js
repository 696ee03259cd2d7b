// Loaded into each Pi session that fleettools starts. It only reports, and never stops Pi.
import fs from "node:fs";

const STARTED_AT = Date.now() - 1000 * process.uptime();

export default function (pi) {
  pi.registerFlag("fleet-state", { description: "Where fleettools keeps sessions", type: "string" });
  const at = (name) => `${pi.getFlag("fleet-state")}/${name}`;
  const kept = (globalThis.fleettools ??= { sid: null, follows: [] }); // this is loaded again for each conversation

  function replace(path, make) {
    fs.mkdirSync(path.slice(0, path.lastIndexOf("/")), { recursive: true, mode: 0o700 });
    fs.rmSync(`${path}.tmp`, { force: true });
    make(`${path}.tmp`);
    fs.renameSync(`${path}.tmp`, path);
  }

  const write = (path, text) => replace(path, (staged) => fs.writeFileSync(staged, text, { mode: 0o600 }));

  // Pi writes its file only after the first answer. Until then, the same lines are kept beside it.
  function linkTranscript(sessions) {
    const file = sessions.getSessionFile();
    const isWritten = fs.existsSync(file);
    if (!isWritten) {
      const entries = sessions.getEntries();
      if (!entries.some((entry) => entry.type === "message")) return;
      write(`${file}.early`, [sessions.getHeader(), ...entries].map((each) => `${JSON.stringify(each)}\n`).join(""));
    }
    replace(at(`pi/${sessions.getSessionId()}.jsonl`), (staged) => fs.symlinkSync(isWritten ? file : `${file}.early`, staged));
    if (isWritten) fs.rmSync(`${file}.early`, { force: true });
  }

  // `status` gives the state that the event leaves it in, if the event changes that.
  function on(event, status = () => null) {
    pi.on(event, (details, ctx) => {
      const path = at(`live/${process.pid}.pi`);
      try {
        linkTranscript(ctx.sessionManager);
        const sessionId = ctx.sessionManager.getSessionId();
        const entry = { sessionId, cwd: ctx.cwd, startedAt: STARTED_AT, status: status(details, sessionId) };
        if (entry.status) write(path, JSON.stringify({ ...entry, statusUpdatedAt: Date.now(), follows: kept.follows }));
      } catch {
        fs.rmSync(path, { force: true }); // so its state is unknown, and it is left alone
      }
    });
  }

  on("session_start", ({ reason }, sid) => {
    if (sid !== kept.sid) kept.follows = reason === "new" ? [...kept.follows, kept.sid] : [];
    kept.sid = sid;
    return "idle";
  });
  on("agent_start", () => "busy");
  on("before_provider_request");
  on("tool_execution_start");
  // After an error it may try again, and a compaction may be given up. No event says either.
  on("agent_end", ({ messages }) => (messages.at(-1)?.stopReason === "error" ? "unsure" : "idle"));
  on("session_before_compact", () => "unsure");
}
