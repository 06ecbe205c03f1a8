-- Merges a replica's news into the shared tally, and makes its charge unless the
-- others have meanwhile used up the headroom that it saw, or paused the route.
--
-- KEYS[1]  a hash from "kind:replica:client" to a number that only grows
-- KEYS[2]  a hash of running totals of the charges in it: "all", and ":client"
-- ARGV     "ask" or "tell"; the counter to charge, its client, and the bounds on that
--          client's and on all charges; the pause's counter and the number seen in it;
--          then the news: counters, each followed by its number
-- Returns  "charged" and that counter with its number. Or else "" and, if asked, every counter
local tally, totals = KEYS[1], KEYS[2]
local verb, charge, client, ownBound, allBound, pause, pausedUntil = unpack(ARGV, 1, 7)

local function read(key, field)
  return tonumber(redis.call("HGET", key, field)) or 0
end

local function count(field, growth)
  local spender = string.match(field, "^charged:%w*:(.*)$")
  if spender and growth > 0 then
    redis.call("HINCRBY", totals, "all", string.format("%d", growth))
    redis.call("HINCRBY", totals, ":" .. spender, string.format("%d", growth))
  end
end

-- A server that is short of memory may have evicted either key.
if redis.call("TTL", totals) < 0 or redis.call("TTL", tally) < 0 then
  redis.call("DEL", totals)
  local fields = redis.call("HGETALL", tally)
  for i = 1, #fields, 2 do
    count(fields[i], tonumber(fields[i + 1]) or 0)
  end
end

for i = 8, #ARGV, 2 do
  local growth = tonumber(ARGV[i + 1]) - read(tally, ARGV[i])
  if growth > 0 then
    redis.call("HSET", tally, ARGV[i], ARGV[i + 1])
    count(ARGV[i], growth)
  end
end

local reply = { "" }
if read(totals, ":" .. client) < tonumber(ownBound) and read(totals, "all") < tonumber(allBound)
    and read(tally, pause) <= tonumber(pausedUntil) then
  reply = { "charged", charge, string.format("%d", redis.call("HINCRBY", tally, charge, 1)) }
  count(charge, 1)
elseif verb == "ask" then
  reply = redis.call("HGETALL", tally)
  table.insert(reply, 1, "")
end

-- Relative, because the store's clock need not be the service's.
redis.call("EXPIRE", tally, 90 * 60)
redis.call("EXPIRE", totals, 90 * 60)
return reply
