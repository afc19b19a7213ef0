-- Temporary folders, captured output, and runs of the `th` command.
local quote = require('pl.utils').quote_arg
local readfile, writefile = require('pl.utils').readfile, require('pl.utils').writefile

local shell = {}

-- That of the build which the specs run on.
local TH =
   paths.concat(package.searchpath('torch.native', package.cpath):match('^(.*)/lib/lua'), 'bin/th')

shell.TH = TH

-- Whether a command succeeds, whichever way this LuaJIT reports it.
function shell.succeeds(command)
   local status = os.execute(command)
   return status == 0 or status == true
end

-- Makes a folder that holds `files`, a map from relative names to contents. The caller removes it.
function shell.folder(files)
   local root = paths.tmpname()
   assert(paths.mkdir(root))
   for name, text in pairs(files or {}) do
      assert(paths.mkdir(paths.dirname(root .. '/' .. name)))
      assert(writefile(root .. '/' .. name, text))
   end
   return root
end

-- What `body` writes to io.output(), and then what pcall says of it.
function shell.capture(body)
   local before, file = io.output(), io.tmpfile()
   io.output(file)
   local ok, result = pcall(body)
   io.output(before)
   file:seek('set')
   local text = file:read('*a')
   file:close()
   return text, ok, result
end

-- Runs th in a folder of its own, and gives { out, err, status }. Besides the arguments, `run` may
-- have `files`, `input`, `env` (assignments for the shell) and `terminal`.
function shell.th(run)
   local root = shell.folder(run.files)
   assert(writefile(root .. '/.in', run.input or ''))
   local command = ('TERM=xterm env -u NO_COLOR %s %s'):format(run.env or '', quote(TH))
   for _, argument in ipairs(run) do
      command = command .. ' ' .. quote(argument)
   end
   if run.terminal then command = 'script -qec ' .. quote(command) .. ' /dev/null' end
   local status = sys.execute(('cd %s; %s <.in >.out 2>.err; echo $?'):format(quote(root), command))
   local out, err = readfile(root .. '/.out'), readfile(root .. '/.err')
   paths.rmall(root, 'yes')
   return { out = out, err = err, status = tonumber(status) }
end

return shell
