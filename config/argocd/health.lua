-- Argo CD's health check for both kinds. It reads the conditions in the order that Flux does.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function holds(name)
  return conditions[name] ~= nil and conditions[name].status == "True"
end

if conditions.Ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the coder-keys operator to see this generation." }
end

local health = "Progressing"
if obj.metadata.deletionTimestamp ~= nil or holds("Reconciling") then
  health = "Progressing"
elseif holds("Stalled") or (status.killSwitchGeneration or 0) ~= 0 then
  -- A suspension does not hide the kill switch.
  health = "Degraded"
elseif holds("Ready") then
  -- Also when suspended: the key works, and Argo CD's Suspended would hold up the next sync wave.
  health = "Healthy"
elseif conditions.Ready.reason == "Suspended" then
  health = "Suspended"
end
return { status = health, message = conditions.Ready.reason .. ": " .. conditions.Ready.message }
