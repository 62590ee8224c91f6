/** The image types that llama.cpp, and so most local servers, can decode. */
export const PLAIN_IMAGES = ["image/png", "image/jpeg", "image/gif"]
export const WEB_IMAGES = [...PLAIN_IMAGES, "image/webp"]

/** The quirks of Claude's images, on any cloud. */
export const CLAUDE_IMAGES = {
  image_types: WEB_IMAGES,
  max_image_side: 8000,
  max_image_side_of_many: 2000,
  max_image_bytes: 5 * 2 ** 20,
}
