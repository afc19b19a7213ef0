-- What Pillow, torchvision and timm made of small pictures: see test/vision/fixtures/make.py.
local pictures = { FOLDER = 'test/vision/fixtures/' }

pictures.cases =
   require('cjson').decode(require('pl.utils').readfile(pictures.FOLDER .. 'cases.json'))
pictures.tensors = torch.safetensors.load(pictures.FOLDER .. 'results.safetensors')

-- The sizes of a ByteTensor, and the Adler-32 of its elements.
function pictures.checksum(x)
   assert(x:type() == 'torch.ByteTensor', 'not bytes')
   local packed, a, b = x:contiguous(), 1, 0
   local bytes = packed:data()
   for i = 0, x:nElement() - 1 do
      a = (a + bytes[i]) % 65521
      b = (b + a) % 65521
   end
   return ('%s %.0f'):format(table.concat(packed:size():totable(), 'x'), b * 65536 + a)
end

return pictures
