"""A backbone of your own: any Flax module that returns its features by stride.

lomt train east --data my-labels/ --backbone examples/my_backbone.py:Plain --out runs/plain
lomt detect photo.jpg --weights runs/plain --backbone examples/my_backbone.py:Plain
"""

from flax import nnx


class Plain(nnx.Module):
    def __init__(self, rngs):
        self.stem = nnx.Conv(3, 16, (4, 4), 4, rngs=rngs)
        self.halvings = nnx.List([nnx.Conv(c, 2 * c, (3, 3), 2, rngs=rngs) for c in (16, 32, 64)])

    def __call__(self, images):  # uint8, batch × height × width × 3
        stages = {4: nnx.relu(self.stem(images / 64 - 2))}
        for stride, halve in zip((8, 16, 32), self.halvings):
            stages[stride] = nnx.relu(halve(stages[stride // 2]))
        return stages
