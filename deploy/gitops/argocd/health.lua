-- Argo CD's health check for every kind of Causey's.

---@alias Condition { type: string, status: string, reason: string, message: string }
---@alias Status { observedGeneration: integer?, conditions: Condition[]? }

---@type { metadata: { generation: integer }, status: Status? }
local resource = obj ---@diagnostic disable-line: undefined-global
local status = resource.status or {}

---@type table<string, Condition?>
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready = conditions.Ready
if ready == nil or status.observedGeneration ~= resource.metadata.generation then
  return { status = "Progressing", message = "waiting for the operator to see this spec" }
end

local health = "Progressing"
if ready.status == "True" then
  health = "Healthy"
elseif conditions.Stalled ~= nil then
  health = "Degraded"
elseif ready.reason == "Suspended" then
  health = "Suspended"
end
return { status = health, message = ready.message }
