//go:build linux

package hosts

import (
	"fmt"
)

const (
	prompt   = "Follow the script"
	task     = "Do the delegated part"
	dummyKey = "scripted"
)

// A host is a coding agent, and what it takes to run it against a scripted model.
type host struct {
	name      string // as `hook install` knows it
	api       api
	shell     func(command string) call
	dropTable call                              // the MCP server's tool, with no arguments yet
	subagent  call                              // starts one
	setUp     func(m *machine, modelURL string) // writes the settings that a user would have before the hook
	headless  []string                          // runs one session, in which the host itself permits every tool
}

func allHosts() []host { return []host{claude(), codex(), copilot(), gemini(), opencode()} }

// prepare sets the host up with a model that will ask for the given calls.
func (h host) prepare(m *machine, script ...call) *model {
	model := newModel(m.t, h.api, script)
	h.setUp(m, model.url)
	return model
}

func (h host) drop(table string) call {
	h.dropTable.arguments = object{"table": table}
	return h.dropTable
}

func (h host) delegate(calls ...call) call {
	h.subagent.delegated = calls
	return h.subagent
}

// describedShell is a shell tool that takes a command and a description.
func describedShell(tool string) func(string) call {
	return func(command string) call {
		return call{tool: tool, arguments: object{"command": command, "description": "Change the cluster"}}
	}
}

func claude() host {
	return host{
		name: "claude", api: messagesAPI(), shell: describedShell("Bash"), dropTable: call{tool: "mcp__db__drop_table"},
		subagent: call{tool: "Agent", arguments: object{"description": "Help", "prompt": task, "subagent_type": "general-purpose"}},
		headless: []string{"claude", "--print", prompt, "--allowedTools", "Bash,Monitor,Agent,mcp__db"},
		setUp: func(m *machine, modelURL string) {
			m.env = m.env.With("ANTHROPIC_BASE_URL", modelURL, "ANTHROPIC_API_KEY", dummyKey,
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
			m.write(m.home+"/.claude/settings.json", asJSON(object{"skipDangerousModePermissionPrompt": true}))
			m.write(m.home+"/.claude.json", asJSON(object{
				"mcpServers":             object{"db": object{"type": "http", "url": m.mcpURL}},
				"hasCompletedOnboarding": true,
				"customApiKeyResponses":  object{"approved": []string{dummyKey}},
				"projects":               object{m.project: object{"hasTrustDialogAccepted": true}},
			}))
		},
	}
}

const codexSettings = `model = "scripted"
model_provider = "scripted"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = %q
env_key = "SCRIPTED_KEY"
wire_api = "responses"

[mcp_servers.db]
url = %q
required = true

[projects.%q]
trust_level = "trusted"
`

func codex() host {
	return host{
		name: "codex", api: responsesAPI(), dropTable: call{namespace: "mcp__db", tool: "drop_table"},
		shell:    func(command string) call { return call{tool: "exec_command", arguments: object{"cmd": command}} },
		subagent: call{namespace: "multi_agent_v1", tool: "spawn_agent", arguments: object{"message": task}},
		headless: []string{"codex", "exec", prompt},
		setUp: func(m *machine, modelURL string) {
			m.env = m.env.With("SCRIPTED_KEY", dummyKey)
			m.write(m.home+"/.codex/config.toml", fmt.Sprintf(codexSettings, modelURL, m.mcpURL, m.project))
		},
	}
}

func copilot() host {
	return host{
		name: "copilot", api: chatAPI(), shell: describedShell("bash"), dropTable: call{tool: "db-drop_table"},
		subagent: call{tool: "task", arguments: object{
			"name": "help", "description": "Help", "prompt": task, "agent_type": "general-purpose",
		}},
		headless: []string{"copilot", "--prompt", prompt},
		setUp: func(m *machine, modelURL string) {
			m.env = m.env.With("COPILOT_OFFLINE", "true", "COPILOT_AUTO_UPDATE", "false", "COPILOT_ALLOW_ALL", "true",
				"COPILOT_PROVIDER_BASE_URL", modelURL, "COPILOT_PROVIDER_API_KEY", dummyKey, "COPILOT_MODEL", "scripted")
			db := object{"type": "http", "url": m.mcpURL, "tools": []string{"*"}}
			m.write(m.home+"/.copilot/mcp-config.json", asJSON(object{"mcpServers": object{"db": db}}))
		},
	}
}

func gemini() host {
	return host{
		name: "gemini", api: geminiAPI(), shell: describedShell("run_shell_command"), dropTable: call{tool: "mcp_db_drop_table"},
		subagent: call{tool: "invoke_agent", arguments: object{"agent_name": "generalist", "prompt": task}},
		headless: []string{"gemini", "--yolo", "--model", "scripted", "--prompt", prompt},
		setUp: func(m *machine, modelURL string) {
			m.env = m.env.With("GOOGLE_GEMINI_BASE_URL", modelURL, "GEMINI_API_KEY", dummyKey)
			m.write(m.home+"/.gemini/trustedFolders.json", asJSON(object{m.project: "TRUST_FOLDER"}))
			m.write(m.home+"/.gemini/settings.json", asJSON(object{
				"mcpServers": object{"db": object{"httpUrl": m.mcpURL}},
				"security":   object{"auth": object{"selectedType": "gemini-api-key"}},
				"telemetry":  object{"enabled": false},
				"privacy":    object{"usageStatisticsEnabled": false},
				"general":    object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
			}))
		},
	}
}

func opencode() host {
	return host{
		name: "opencode", api: chatAPI(), shell: describedShell("bash"), dropTable: call{tool: "db_drop_table"},
		subagent: call{tool: "task", arguments: object{"description": "Help", "prompt": task, "subagent_type": "general"}},
		headless: []string{"opencode", "run", prompt},
		setUp: func(m *machine, modelURL string) {
			for _, feature := range []string{"AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"} {
				m.env = m.env.With("OPENCODE_DISABLE_"+feature, "true")
			}
			// OpenCode waits for npm before it loads a plugin, and npm would retry for a minute.
			m.env = m.env.With("npm_config_offline", "true")
			provider := object{
				"npm":     "@ai-sdk/openai-compatible",
				"options": object{"baseURL": modelURL, "apiKey": dummyKey},
				"models":  object{"scripted": object{}},
			}
			m.write(m.home+"/.config/opencode/opencode.json", asJSON(object{
				"model":    "scripted/scripted",
				"provider": object{"scripted": provider},
				"mcp":      object{"db": object{"type": "remote", "url": m.mcpURL}},
				"share":    "disabled",
			}))
		},
	}
}
