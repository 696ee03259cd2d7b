// Loaded into each Pi session that fleettools starts. It only reports, and never stops Pi.
import fs from "node:fs";

const STARTED_AT = Date.now() - 1000 * process.uptime();

export default function (pi) {
  pi.registerFlag("fleet-state", { description: "Where fleettools keeps sessions", type: "string" });
  const at = (name) => `${pi.getFlag("fleet-state")}/${name}`;
  let follows = null;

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

  function on(event, status, before = () => {}) {
    pi.on(event, (details, ctx) => {
      try {
        before(details);
        linkTranscript(ctx.sessionManager);
        if (!status) return;
        const sessionId = ctx.sessionManager.getSessionId();
        const entry = { sessionId, cwd: ctx.cwd, startedAt: STARTED_AT, status, statusUpdatedAt: Date.now(), follows };
        write(at(`live/${process.pid}.pi`), JSON.stringify(entry));
      } catch {
        // With no entry, fleettools takes its state for unknown, and leaves it alone.
        fs.rmSync(at(`live/${process.pid}.pi`), { force: true });
      }
    });
  }

  on("session_start", "idle", ({ reason, previousSessionFile }) => {
    follows = reason === "new" ? previousSessionFile?.match(/_([0-9a-f-]{36})\.jsonl/)?.[1] : null;
  });
  on("agent_start", "busy");
  on("before_provider_request", null);
  on("tool_execution_start", null);
  on("agent_end", "idle");
}
