"""Prints the answer of a bundle's task:  predict.py MODEL.hxp PHOTO [TEXT...]  or  predict.py MODEL.hxp --text TEXT"""

import sys

import hexport

bundle, photo, *texts = sys.argv[1:]
model = hexport.Model(bundle)
if photo == "--text":
    embedding = model.embed(texts[0])
    print(f"embedding: {len(embedding)} numbers, from {embedding[0]:.3f}")
    sys.exit()

found = model.predict(photo, texts=texts)
for each in found.top:
    print(f"{each.label}: {each.probability:.2f}")
for detection in found.detections:
    print(f"{detection.label}: {detection.score:.2f} at", *(f"{side:.0f}" for side in detection.box))
if found.mask is not None:
    print("class at the centre:", found.mask[len(found.mask) // 2, found.mask.shape[1] // 2])
if found.depth is not None:
    print(f"depth at the centre: {found.depth[len(found.depth) // 2, found.depth.shape[1] // 2]:.3f}")
if found.embedding is not None:
    print(f"embedding: {len(found.embedding)} numbers, from {found.embedding[0]:.3f}")
