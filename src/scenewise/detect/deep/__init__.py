"""The `deep` detector: a dense head proposes boxes from frozen DINOv2 tokens, and a refiner looks at each one again."""
