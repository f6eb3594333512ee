#include "clients/cli/table.h"

#include "clients/cli/commands/commands.h"
#include "clients/cli/spec/spec.h"

#define OPTIONS(...) ((const struct option[]){ __VA_ARGS__, { NULL } })

/* clang-format off */
#define SHOT_OPTION { "shot", "FILE", "Then save the settled screen" }
#define KEY_OPTION { "key", "FILE", "The host's public key (default: your daemon's)" }

const struct command commands[] = {
    { "open", "[URL]", "Open a desktop, and start your daemon if none runs",
      run_open, 0, 0, 1, spec_options,
      "mayfly open localhost:3000 --view\n"
      "mayfly open shop.example --allow '*.shop.example' --approve 'POST shop.example/pay*' --keep\n"
      "mayfly open --app xterm --grant exec,files --folder ./project --ttl 20m\n"
      "mayfly open shop.example --secret name=pw,env=PW,host=shop.example,path=/login,field=password" },
    { "mcp", "[URL]", "Serve MCP on standard input and output, with a desktop opened on first use",
      run_mcp, 0, 0, 1, spec_options,
      "mayfly mcp --allow public --view\n"
      "mayfly mcp localhost:3000 --grant exec,files --folder ./project" },
    { "ls", "", "List the open sessions",
      run_ls, 0, 0, 0,
      OPTIONS({ "label", "KEY=VALUE", "Only those with this label" },
              { "quiet", NULL, "Print only the ids", 'q' }),
      "mayfly ls --label task=refund" },
    { "status", "", "Show a session's state, limits and rules",
      run_status, IN_SESSION, 0, 0, NULL,
      "mayfly status 3fa9" },
    { "view", "", "Print the viewer's link and open it, or serve a VNC client",
      run_view, IN_SESSION, 0, 0,
      OPTIONS({ "review", NULL, "The link that can approve, take over and close" },
              { "print", NULL, "Only print the link, even on a terminal" },
              { "vnc", NULL, "Listen on loopback for desktop VNC clients" },
              { "take-over", NULL, "With --vnc: stop the agent and take input, until Ctrl-C" },
              { "port", "PORT", "The port for --vnc (default: a free one)" }),
      "mayfly view --review\n"
      "mayfly view --vnc --port 5901" },
    { "token", "[ROLE]", "Make an agent's token, or a link for another role; or list those made",
      run_token, IN_SESSION, 0, 1,
      OPTIONS({ "name", "NAME", "Its name in the log (default: the role and a number)" },
              { "ttl", "TIME", "End it after this long (default: with the session)" },
              { "revoke", "NAME", "End this one instead", 0, true }),
      "mayfly token agent\n"
      "mayfly token approve --name phone --ttl 30m\n"
      "mayfly token --revoke phone" },

    { "page", "", "Print the page as an outline, with the references that `click --ref` takes",
      run_page, IN_SESSION, 0, 0,
      OPTIONS({ "controls", NULL, "Only what can be clicked or focused" },
              { "text", NULL, "Its visible text instead" }),
      "mayfly page\n"
      "mayfly page --controls" },
    { "shot", "[FILE]", "Save a screenshot (default: a new file here; - is standard output)",
      run_shot, IN_SESSION, 0, 1,
      OPTIONS({ "output", "FILE", "The same as FILE", 'o', true },
              { "format", "png|jpeg", "The format (default: by the file's name)" },
              { "width", "N", "Scale to this width" },
              { "region", "X,Y,W,H", "Only this part of the screen" },
              { "cursor", NULL, "Draw the pointer" }),
      "mayfly shot page.png\n"
      "mayfly shot --width 640 small.jpg" },
    { "click", "X Y", "Click",
      run_click, IN_SESSION, 2, 2,
      OPTIONS({ "button", "NAME", "left (default), right, middle, back or forward" },
              { "count", "N", "1, 2 or 3 clicks" },
              { "modifiers", "KEYS", "Hold these, such as ctrl+shift" },
              { "ref", "REF", "An element of the page, in place of X and Y", 0, true },
              SHOT_OPTION),
      "mayfly click 640 300\n"
      "mayfly click 3fa9 640 300 --count 2 --shot after.png" },
    { "type", "TEXT", "Type text, exactly",
      run_type, IN_SESSION, 1, 1,
      OPTIONS({ "file", "FILE", "Type this file's text; - is standard input", 'f', true },
              { "enter", NULL, "Then press Enter" },
              SHOT_OPTION),
      "mayfly type 'héllo, 世界' --enter\n"
      "mayfly type --file letter.txt" },
    { "key", "CHORD...", "Press keys, one chord after another",
      run_key, IN_SESSION, 1, ANY_COUNT,
      OPTIONS({ "repeat", "N", "Press each this often" }, SHOT_OPTION),
      "mayfly key ctrl+l\n"
      "mayfly key Tab Tab Enter" },
    { "scroll", "up|down|left|right [AMOUNT]", "Turn the wheel (default: 3 notches)",
      run_scroll, IN_SESSION, 1, 2,
      OPTIONS({ "at", "X,Y", "Where (default: where the pointer is)" },
              { "pixels", NULL, "AMOUNT is in pixels" },
              SHOT_OPTION),
      "mayfly scroll down 5 --at 640,400" },
    { "go", "URL|back|forward|reload", "Navigate the browser",
      run_go, IN_SESSION, 1, 1,
      OPTIONS(SHOT_OPTION),
      "mayfly go localhost:3000/cart" },
    { "do", "[JSON|FILE]", "Run an action, a list or a whole batch (default: from standard input)",
      run_do, IN_SESSION, 0, 1,
      OPTIONS(SHOT_OPTION),
      "mayfly do '{\"type\": \"drag\", \"path\": [[10, 10], [200, 80]]}'\n"
      "mayfly do steps.json --shot end.png" },

    { "exec", "[--] COMMAND [ARGUMENT]...", "Run a command in the guest, and exit as it does",
      run_exec, IN_SESSION | WORDS_END_OPTIONS, 1, ANY_COUNT,
      OPTIONS({ "stdin", NULL, "Send standard input", 'i' },
              { "display", NULL, "Let it use the screen, also without that grant if you are the owner" },
              { "timeout", "TIME", "Kill it after this long (default: 1m)" }),
      "mayfly exec ls -l\n"
      "mayfly exec 3fa9 --stdin -- sh < script.sh" },
    { "put", "FILE [GUEST-PATH]", "Copy a file into the guest's home",
      run_put, IN_SESSION, 1, 2, NULL,
      "mayfly put invoice.pdf\n"
      "tar -c src | mayfly put - work/src.tar" },
    { "get", "GUEST-PATH [FILE]", "Copy a file out of the guest's home, or list a folder",
      run_get, IN_SESSION, 1, 2, NULL,
      "mayfly get Downloads\n"
      "mayfly get Downloads/report.pdf ~/Documents" },
    { "diff", "[FOLDER]", "Show or export what changed in a copied folder",
      run_diff, IN_SESSION, 0, 1,
      OPTIONS({ "format", "patch|tar", "Export the changes, rather than list them" },
              { "output", "FILE", "Write the export here", 'o' }),
      "mayfly diff\n"
      "mayfly diff project --format patch | git apply" },

    { "allow", "[RULE]...", "Change what the desktop may reach, or show it",
      run_allow, IN_SESSION, 0, ANY_COUNT,
      OPTIONS({ "deny", "RULE", "Refuse a host, even if it is allowed" },
              { "remove", "RULE", "Take a rule off either list" }),
      "mayfly allow cdn.example.com\n"
      "mayfly allow --remove public" },
    { "log", "", "Print the audit log",
      run_log, IN_SESSION, 0, 0,
      OPTIONS({ "follow", NULL, "Go on until the session closes", 'f' },
              { "after", "SEQ", "Only events after this one" },
              { "all", NULL, "Also each allowed request, and the end of each batch", 'a' }),
      "mayfly log -f\n"
      "mayfly log --json > events.jsonl" },
    { "approvals", "", "Show what waits for a decision",
      run_approvals, IN_SESSION, 0, 0, NULL,
      "mayfly approvals" },
    { "approve", "[APPROVAL]", "Allow what waits (default: the only one)",
      run_approve, IN_SESSION, 0, 1,
      OPTIONS({ "answer", "TEXT", "Your answer to the agent's question" }),
      "mayfly approve\n"
      "mayfly approve --answer 'The blue one'" },
    { "deny", "[APPROVAL]", "Refuse what waits (default: the only one)",
      run_deny, IN_SESSION, 0, 1,
      OPTIONS({ "answer", "TEXT", "Tell the agent why" }),
      "mayfly deny --answer 'Wrong account'" },
    { "pause", "", "Freeze a desktop",
      run_pause, IN_SESSION, 0, 0, NULL,
      "mayfly pause" },
    { "resume", "", "Let a paused desktop go on",
      run_resume, IN_SESSION, 0, 0, NULL,
      "mayfly resume" },
    { "checkpoint", "", "Note the disk, cookies and tabs, to fork or reset from",
      run_checkpoint, IN_SESSION, 0, 0,
      OPTIONS({ "name", "TEXT", "A name to show with it" },
              { "list", NULL, "List the checkpoints instead" },
              { "delete", "CHECKPOINT", "Delete this one instead" }),
      "mayfly checkpoint --name 'logged in'\n"
      "mayfly checkpoint --list" },
    { "fork", "", "Open a copy of a desktop, under a new key",
      run_fork, IN_SESSION, 0, 0,
      OPTIONS({ "checkpoint", "CHECKPOINT", "Copy this (default: the desktop now)" },
              { "count", "N", "Open this many copies at once" },
              { "ttl", "TIME", "Close the copy after this long" },
              { "label", "KEY=VALUE", "Label the copy" },
              { "quiet", NULL, "Print only the ids", 'q' }),
      "mayfly fork\n"
      "mayfly fork --count 4 --label try=checkout" },
    { "reset", "", "Go back to a checkpoint, or to a clean desktop",
      run_reset, IN_SESSION, 0, 0,
      OPTIONS({ "checkpoint", "CHECKPOINT", "Go back to this (default: a clean desktop)" }),
      "mayfly reset" },
    { "save", "[FILE]", "Seal a desktop's state in a file, for `open --from`",
      run_save, IN_SESSION, 0, 1,
      OPTIONS({ "output", "FILE", "The same as FILE", 'o', true },
              { "checkpoint", "CHECKPOINT", "Save this (default: the desktop now)" },
              { "recipient", "KEY", "Seal to this age public key (default: your own)" }),
      "mayfly save logged-in.age" },
    { "video", "FILE", "Save the recording so far, as WebM",
      run_video, IN_SESSION, 1, 1, NULL,
      "mayfly video so-far.webm" },
    { "close", "", "Close a session and destroy its key",
      run_close, IN_SESSION, 0, 0,
      OPTIONS({ "all", NULL, "Close every session" }),
      "mayfly close 3fa9\n"
      "mayfly close --json > receipt.json" },

    { "receipt", "ID", "Print a closed session's signed receipt",
      run_receipt, 0, 1, 1,
      OPTIONS({ "record", "FILE", "Also save its kept record" }),
      "mayfly receipt 3fa9 --record refund.tar > receipt.json" },
    { "verify", "FILE|ID", "Check a receipt or a kept record",
      run_verify, 0, 1, 1,
      OPTIONS(KEY_OPTION,
              { "log", "FILE", "Also check this audit log against the receipt" }),
      "mayfly verify receipt.json\n"
      "mayfly verify refund.tar --key host.pem" },
    { "replay", "FILE|ID", "Show a kept record in the viewer, offline",
      run_replay, 0, 1, 1,
      OPTIONS({ "identity", "FILE", "The age identity (default: the one that --keep made)", 'i' },
              { "video", "FILE", "Write the video as WebM, and exit" },
              { "log", NULL, "Print the audit log, and exit" },
              KEY_OPTION,
              { "force", NULL, "Show what can be read of a record that was altered" },
              { "port", "PORT", "Listen here (default: a free port)" }),
      "mayfly replay last\n"
      "mayfly replay refund.tar --identity key.txt --video refund.webm" },

    { "serve", "", "Run the daemon in the foreground",
      run_serve, UNPARSED, 0, ANY_COUNT, NULL,
      "mayfly serve --pool 2\n"
      "mayfly serve --listen 0.0.0.0:7420 --tls-cert host.pem --tls-key host.key" },
    { "start", "", "Run your daemon in the background, with the options of `serve`",
      run_start, UNPARSED, 0, ANY_COUNT, NULL,
      "mayfly start --pool 2" },
    { "stop", "", "End your daemon; its sessions run on until their deadlines",
      run_stop, 0, 0, 0, NULL,
      "mayfly stop" },
    { "demo", "", "Watch a scripted agent shop, with no account or internet site",
      run_demo, 0, 0, 0, NULL,
      "mayfly demo" },
    { "doctor", "", "Check this host, and name the remedy for each failure",
      run_doctor, 0, 0, 0, NULL,
      "mayfly doctor" },
    { "completion", "bash|zsh|fish", "Print a shell's completion script",
      run_completion, 0, 1, 1, NULL,
      "source <(mayfly completion bash)\n"
      "mayfly completion fish > ~/.config/fish/completions/mayfly.fish" },
    { NULL },
};
/* clang-format on */
