require 'nn.criterions.CrossEntropyCriterion'
