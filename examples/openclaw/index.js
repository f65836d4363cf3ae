// An OpenClaw plugin that publishes each message to memstream, and puts what it recalls into the prompt.
// docs/chatbot.md says how to install it.

const RECALL_MILLISECONDS = 3000;
const PUBLISH_MILLISECONDS = 10000;
const LONGEST_QUERY = 32000;
const MOST_WAITING = 1000;
const SILENCE = ["", "NO_REPLY", "HEARTBEAT_OK"];

// What the gateway wraps around a person's words for the model.
const METADATA = /^.{0,120}\(untrusted(?: metadata|, for context)\):\s*```[^]*?```/gm;
const TIMESTAMP = /^\s*\[[^[\]\n]{0,160}\d{4}-\d\d-\d\d[ T]\d\d?:\d\d[^[\]\n]{0,40}\]/;

function wordsOf(content) {
  const blocks = Array.isArray(content) ? content : [{ type: "text", text: content ?? "" }];
  const text = blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
  // OpenClaw keeps our block in the user's turn. It comes off first, so that the timestamp leads.
  return text.replace(/^<memstream [^]*?<\/memstream>/, "").replace(METADATA, "").replace(TIMESTAMP, "").trim();
}

// Only the turn that has just ended: sending the whole history would bring back what a user has erased.
function lastTurn(messages) {
  let start = messages.findLastIndex((message) => message.role === "user");
  while (messages[start - 1]?.role === "user") start--;
  return start < 0 ? [] : messages.slice(start);
}

function isSaid(message) {
  const byMachine = (message.provenance?.kind ?? "external_user") !== "external_user";
  return ["user", "assistant"].includes(message.role) && !byMachine && !SILENCE.includes(wordsOf(message.content));
}

export default {
  id: "memstream",
  name: "memstream",

  register(api) {
    const { url = "http://127.0.0.1:8700", token, users = {} } = api.pluginConfig ?? {};
    let waiting = [];

    // A session that is not listed may be a group's or a stranger's, so it neither reads nor writes memory.
    function sessionOf(context) {
      if (!Object.hasOwn(users, context.sessionKey) || (context.trigger ?? "user") !== "user") return null;
      return { user_id: users[context.sessionKey], session_id: context.sessionId ?? context.sessionKey };
    }

    async function post(route, body, milliseconds) {
      const reply = await fetch(`${url.replace(/\/+$/, "")}/v1/${route}`, {
        method: "POST",
        headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(milliseconds),
      });
      if (reply.ok) return reply.json();
      throw Object.assign(new Error(`${reply.status} ${await reply.text()}`), { status: reply.status });
    }

    // What an outage holds back goes with the next turn. One by one, so that a refusal costs only its own.
    async function publish(events) {
      const queue = [...waiting.splice(0), ...events];
      for (const [number, event] of queue.entries()) {
        try {
          await post("events", event, PUBLISH_MILLISECONDS);
        } catch (error) {
          api.logger.warn(`memstream: could not publish: ${error.message}`);
          if (![403, 413, 422].includes(error.status)) {
            waiting = [...queue.slice(number), ...waiting].slice(-MOST_WAITING);
            return;
          }
        }
      }
    }

    api.on("before_prompt_build", async (event, context) => {
      const session = sessionOf(context);
      if (!session) return undefined;
      try {
        const query = wordsOf(event.prompt).slice(0, LONGEST_QUERY);
        const recalled = await post("recall", { ...session, query }, RECALL_MILLISECONDS);
        return {
          appendSystemContext: [recalled.stable, recalled.recent].filter(Boolean).join("\n\n") || undefined,
          prependContext: recalled.should_inject ? recalled.volatile : undefined,
        };
      } catch (error) {
        api.logger.warn(`memstream: could not recall: ${error.message}`);
        return undefined;
      }
    });

    api.on("agent_end", async (event, context) => {
      const session = sessionOf(context);
      if (!session) return;
      // With no message_id, the role, words and time identify a message, so a repeat changes nothing.
      const events = lastTurn(event.messages)
        .filter(isSaid)
        .map(({ role, content, timestamp }) => ({ ...session, role, content: wordsOf(content), created_at: timestamp }));
      await publish(events);
    });

    api.on("session_end", async (event, context) => {
      const session = sessionOf({ ...context, ...event });
      if (session) await publish([{ ...session, type: "session_end" }]);
    });
  },
};
