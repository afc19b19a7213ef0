local ranks = require 'test.support.ranks'

ranks.describe('training', { 1, 2, 3 })
ranks.describe('global', { 1, 2, 3 })
