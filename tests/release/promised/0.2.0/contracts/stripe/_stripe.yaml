# What the Stripe tools share.
http:
  base_url: "${STRIPE_API_URL:-https://api.stripe.com}"
  headers: {Authorization: "Bearer ${STRIPE_API_KEY}", Stripe-Version: "2024-06-20"}
