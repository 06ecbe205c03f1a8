-- Merges a replica's tally into the shared one, and makes its charge unless the
-- others have meanwhile used up the headroom that it saw, or paused the route.
--
-- KEYS[1]  a hash from "kind:replica:client" to a number that only grows
-- ARGV     the counter to charge, its client, the headroom (own, all), then every
--          counter that the replica knows, each followed by its number
-- Returns  "charged" or "", then likewise every counter that has grown since
local key, charge, client = KEYS[1], ARGV[1], ARGV[2]
local own, all = tonumber(ARGV[3]), tonumber(ARGV[4])

local known = {}
for i = 5, #ARGV, 2 do
  known[ARGV[i]] = ARGV[i + 1]
end

local reply = { "" }
local shared = redis.call("HGETALL", key)
for i = 1, #shared, 2 do
  local name, number = shared[i], shared[i + 1]
  local growth = (tonumber(number) or 0) - tonumber(known[name] or 0)
  if growth >= 0 then
    known[name] = nil
  end
  if growth > 0 then
    table.insert(reply, name)
    table.insert(reply, number)
    local kind, spender = string.match(name, "^(%a+):%w*:(.*)$")
    if kind == "paused" then
      all = 0
    elseif kind == "charged" then
      all = all - growth
      if spender == client then
        own = own - growth
      end
    end
  end
end

for name, number in pairs(known) do
  redis.call("HSET", key, name, number)
end
if own > 0 and all > 0 then
  reply[1] = "charged"
  table.insert(reply, charge)
  table.insert(reply, string.format("%d", redis.call("HINCRBY", key, charge, 1)))
end

-- Relative, because the store's clock need not be the service's.
redis.call("EXPIRE", key, 2 * 3600)
return reply
